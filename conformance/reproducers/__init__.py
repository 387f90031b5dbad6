"""A script for a finding, which runs without opconform."""
