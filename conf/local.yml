# A laptop or a single server: endcap run all --conf conf/local.yml
# Every setting and its default is in docs/settings.md.
spark:
  memory: 4g
