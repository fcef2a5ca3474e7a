"""The registry of named data sets and the embedded ones; installed as `discover_tf_data`."""
