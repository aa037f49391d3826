"""The command that proves the alert channels."""

import typer

app = typer.Typer(
    help="Prove that alerts arrive.", epilog="Example: sellerflow alerts test", no_args_is_help=True
)


@app.command("test", epilog="Example: sellerflow alerts test")
def prove() -> None:
    """Send a message to every channel. Exits 1, naming any that refuses."""
    import asyncio

    from deployments.local.channels import prove_channels
    from sellerflow.settings import load_settings

    raise typer.Exit(0 if asyncio.run(prove_channels(load_settings())) else 1)
