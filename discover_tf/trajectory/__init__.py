"""Laws from few frames, probes, scattered points and correlated noise; see docs/laboratory.md."""
