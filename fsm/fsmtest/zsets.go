package fsmtest

func (g *Generator) onSortedSets() []string { return words("TYPE", g.Name()) }
