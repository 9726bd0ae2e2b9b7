"""How sure an estimate is: errors, intervals, and what to distrust."""
