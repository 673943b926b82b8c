"""What every stage is built from: blocks and tables of arrays, clocks, and robust statistics."""
