"""The Review view without a browser."""

from uuid import uuid4


def do(view, name, **arguments):
    """Send a command as the browser would, about what is on screen unless told otherwise. Gives the reply."""
    desk = view.desk
    if name == "step":
        arguments.setdefault("episode", desk.table["current"])
    if name in ("set_verdict", "set_note", "set_trim", "accept_trim"):
        shown = {field: desk.heading[field] for field in ("episode", "verdict", "trim", "note")}
        one = {"episodes": [shown["episode"]], "seen": [shown]}
        many = {"episodes": desk.selection, "seen": [], "selected": True}
        arguments = (many if desk.selection else one) | arguments
    arguments.setdefault("dataset", desk.table["dataset"])
    id = str(uuid4())
    desk._handle_msg({"id": id, "name": name, "arguments": arguments})
    assert desk.table["reply"]["id"] == id
    return desk.table["reply"]


def choose(view, **options):
    """Use the controls above the queue, as the browser would."""
    view.options.param.update(options)
    do(view, "start_over", new_order="order" in options and "reverse" not in options)
