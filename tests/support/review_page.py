"""The Review view without a browser."""

from uuid import uuid4


def do(view, name, **arguments):
    """Send a command as the browser would, about what is on screen unless told otherwise. Gives the reply."""
    player = view.player
    if name == "step":
        arguments.setdefault("episode", player.table["current"])
    if name in ("set_verdict", "set_note", "set_trim", "accept_trim"):
        shown = {field: player.heading[field] for field in ("episode", "verdict", "trim", "note")}
        one = {"episodes": [shown["episode"]], "seen": [shown]}
        many = {"episodes": player.selection, "seen": [], "selected": True}
        arguments = (many if player.selection else one) | arguments
    arguments.setdefault("dataset", player.table["dataset"])
    id = str(uuid4())
    player._handle_msg({"kind": "command", "id": id, "name": name, "arguments": arguments})
    assert player.table["reply"]["id"] == id
    return player.table["reply"]
