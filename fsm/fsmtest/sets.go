package fsmtest

func (g *Generator) onSets() []string { return words("TYPE", g.Name()) }
