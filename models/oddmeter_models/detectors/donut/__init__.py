"""Donut (Xu et al., WWW 2018): a variational auto-encoder over sliding windows."""
