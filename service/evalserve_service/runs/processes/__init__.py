"""Child processes that can be watched and killed. This package stays light to import."""
