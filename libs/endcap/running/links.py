"""What the jobs agree on where one reads another's tables."""

LINK_DAYS = 7
"""Another job's answer is used while it is at most this many days old."""

BARE_STATES = ("shelf_oos", "backroom", "not_carried", "not_orderable", "dc_oos")
"""The states of shelf_states and shelf_history in which a shopper finds nothing on the shelf."""
