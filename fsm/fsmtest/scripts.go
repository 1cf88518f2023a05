package fsmtest

func (g *Generator) script() []string { return words("TYPE", g.Name()) }
