"""Incidents, live: the episodes of every task and shard, taken through one pager, stored and published."""
