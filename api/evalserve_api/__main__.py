"""`python -m evalserve_api` is the `evalserve` command."""

from evalserve_api.cli import app

if __name__ == "__main__":
    app(prog_name="evalserve")
