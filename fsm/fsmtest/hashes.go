package fsmtest

func (g *Generator) onHashes() []string { return words("TYPE", g.Name()) }
