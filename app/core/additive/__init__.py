"""The flexible fit: a sum of curves, levels and pairs, each with penalties of its own.

Every column is cut into cells, so an effect is one look-up per row. The cells' scores are a basis
times θ, and θ has a ridge penalty by block. docs/method.md gives the mathematics.
"""
