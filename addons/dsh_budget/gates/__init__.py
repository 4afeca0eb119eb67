"""What may be left out of a prompt. A gate knows no dialect and no client's wording; `chain` lists them all."""
