# Production runs on the defaults. Every setting is in docs/settings.md.
#
# Name tables that you already have, and Endcap reads them in place:
#
# inputs:
#   transactions:
#     table: retail.pos.receipt_lines
#     columns: {basket_id: receipt_no, shopper_id: loyalty_card, sold_at: rung_at}
#     time_zone: Europe/Paris
tracking:
  enabled: true
