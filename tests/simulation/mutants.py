MUTANTS={}
mutated=None
