"""sortview beside hand-written consumers, under modelled latency. docs/performance.md gives the method."""
