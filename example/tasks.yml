# Three small faults in a toy shop. With no `arms`, the full and the lean toolset are compared.
repeats: 1
minutes: 5
tasks:
  - name: tax
    folder: shop
    prompt: Prices with tax come out a cent too low. Make tests/test_tax.py pass.
    check: python -m unittest tests.test_tax
    restore: [tests]
  - name: discount
    folder: shop
    prompt: An order of exactly ten items gets no bulk discount. Make tests/test_discount.py pass.
    check: python -m unittest tests.test_discount
    restore: [tests]
  - name: label
    folder: shop
    prompt: Price labels lose the zero in 3.05. Make tests/test_label.py pass.
    check: python -m unittest tests.test_label
    restore: [tests]
