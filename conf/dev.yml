# Development: half a year of history keeps the two daily heavyweights quick.
# Every setting and its default is in docs/settings.md.
shelf_state:
  history_days: 180
shopping_list:
  history_days: 180
