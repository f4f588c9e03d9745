"""What only a server needs: the store, the queue, workers, sources and parts."""
