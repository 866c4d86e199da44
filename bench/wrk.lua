-- Arguments: the body's file, the length of its JSON, and milliseconds between requests.
function init(arguments)
  wrk.method = "POST"
  wrk.body = io.open(arguments[1], "rb"):read("*a")
  wrk.headers["Inference-Header-Content-Length"] = arguments[2]
  pause = tonumber(arguments[3])
end

-- At random, or the connections would all send in the same instant.
function delay()
  return math.random(0, 2 * pause)
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"seconds": %f, "replies": %d, "refused": %d, "lost": %d, "p50_ms": %f}',
    summary.duration / 1e6, summary.requests, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(50) / 1e3))
end
