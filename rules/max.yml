# Every gate that pays on real sessions, which today are those of lean.
extends: lean
