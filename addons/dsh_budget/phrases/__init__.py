"""What the proxy has to say about a block, a row or a session: stored as a code with arguments, worded when shown."""

from dsh_budget.phrases.advice import Advice
from dsh_budget.phrases.notices import Notice
from dsh_budget.phrases.phrase import SILENCE, Language, Phrase
from dsh_budget.phrases.problems import Problem
from dsh_budget.phrases.reasons import Reason
from dsh_budget.phrases.terms import Term
from dsh_budget.phrases.verdicts import Conclusion

__all__ = ["SILENCE", "Advice", "Conclusion", "Language", "Notice", "Phrase", "Problem", "Reason", "Term"]
