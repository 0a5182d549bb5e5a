MUTANTS = {}
mutated = None
