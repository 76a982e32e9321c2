# The values that the chart's tests start from.
prometheus:
  url: http://prometheus:9090
# The chart makes no key in this mode, so it renders fast and gives the same result each time.
tls:
  mode: certManager
