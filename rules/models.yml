# Models and prices. A rules file overrides any of this under the same keys.
# Prices are per million tokens at peak, from DeepSeek's pricing pages. Each holds from its date, in Beijing, until the next.
models:
  deepseek-v4-pro:
    serves: [claude-opus*]
    template: v4
    window: 1000000
    prices:
      - since: 2026-08-02
        allHours: true
        USD: {hit: 0.003625, miss: 0.435, output: 0.87}
        CNY: {hit: 0.025, miss: 3, output: 6}
      - since: 2026-08-17
        peakDays: [1, 2, 3, 4, 5, 6, 7]
        USD: {hit: 0.044, miss: 1.32, output: 3.96}
        CNY: {hit: 0.30, miss: 9, output: 27}
      - since: 2026-08-23
        USD: {hit: 0.044, miss: 1.32, output: 3.96}
        CNY: {hit: 0.30, miss: 9, output: 27}
  deepseek-flash:
    aliases: [deepseek-v4-flash, deepseek-v4-flash-vision-exp, deepseek-v4.1-flash]
    serves: [claude-*]   # those that Pro, above, does not
    template: v4.1
    lateTools: true   # takes a tool announced in the history, in the Messages dialect
    window: 1000000
    prices:
      - since: 2026-08-02
        allHours: true
        USD: {hit: 0.0028, miss: 0.14, output: 0.28}
        CNY: {hit: 0.02, miss: 1, output: 2}
      - since: 2026-08-17
        peakDays: [1, 2, 3, 4, 5, 6, 7]
        USD: {hit: 0.014, miss: 0.44, output: 1.32}
        CNY: {hit: 0.10, miss: 3, output: 9}
      - since: 2026-08-23
        USD: {hit: 0.014, miss: 0.44, output: 1.32}
        CNY: {hit: 0.10, miss: 3, output: 9}
      - since: 2026-09-10
        USD: {hit: 0.006, miss: 0.30, output: 1.20}
        CNY: {hit: 0.04, miss: 2, output: 8}

webToolPrice: {USD: 0.75, CNY: 5}   # for 1,000 calls to /v1/tools/search or /v1/tools/fetch

peak:
  hours: [[9, 12], [14, 18]]   # Beijing time
  days: [1, 2, 3, 4, 5]        # Monday to Friday
  offPeakFactor: 0.5
  # Chinese public holidays that fall on a weekday, as listed by the `holidays` package.
  holidays: [
    2026-09-25, 2026-10-01, 2026-10-02, 2026-10-05, 2026-10-06, 2026-10-07,
    2027-01-01, 2027-02-05, 2027-02-08, 2027-02-09, 2027-02-10, 2027-02-11, 2027-02-12, 2027-04-05,
    2027-05-03, 2027-05-04, 2027-05-05, 2027-06-09, 2027-09-15,
    2027-10-01, 2027-10-04, 2027-10-05, 2027-10-06, 2027-10-07,
  ]
