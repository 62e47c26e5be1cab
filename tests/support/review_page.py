"""The Review view without a browser."""

from uuid import uuid4


def do(view, name, **arguments):
    """Send a command as the browser would, about what is on screen unless told otherwise. Gives the reply."""
    desk = view.desk
    if name == "step":
        arguments.setdefault("episode", desk.table["current"])
    if name in ("judge", "note", "trim", "accept_trim"):
        shown = {field: desk.heading[field] for field in ("episode", "verdict", "trim", "note")}
        one = {"episodes": [shown["episode"]], "seen": [shown]}
        many = {"episodes": desk.selection, "seen": [], "selected": True}
        arguments = (many if desk.selection else one) | arguments
    arguments.setdefault("dataset", desk.table["dataset"])
    id = str(uuid4())
    desk._handle_msg({"kind": "command", "id": id, "name": name, "arguments": arguments})
    assert desk.table["reply"]["id"] == id
    return desk.table["reply"]
