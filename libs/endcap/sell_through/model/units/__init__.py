"""Single units, each of which waits for its own buyer: a used car, a sofa on display.

stock       the units, and their lives cut into spells at one discount
terms       the terms of the hazard of a sale
shrinkage   how thin groups borrow from the rest
readiness   how readily the retailer marks each product down
hazard      one category's fit; chain is what all categories share
silence     products that have stopped selling
outlook     the chances ahead
backtest    the chances of one horizon ago against what happened
"""
