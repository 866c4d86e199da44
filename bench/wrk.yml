# The load generator of `./dev bench serve`.
name: wrk
channels:
  - conda-forge
dependencies:
  - wrk
