package fsm_test

import (
	"slices"
	"strings"
)

// A term is one part of a command's Spec.Syntax: a word, or a bracket of alternatives.
type term struct {
	// words are the alternatives of a plain term, as in LEFT|RIGHT.
	words []string
	// options are those of a bracket, each a sequence of terms.
	options [][]term
	// repeats is set for a bracket that ends in "...".
	repeats bool
}

func parseSyntax(syntax string) []term {
	spaced := strings.NewReplacer("[", "[ ", "]", " ]").Replace(syntax)
	terms, _ := parseTerms(strings.Fields(spaced))
	return terms
}

// parseTerms reads up to a closing bracket, and returns what follows that.
func parseTerms(tokens []string) (terms []term, rest []string) {
	for len(tokens) > 0 && tokens[0] != "]" {
		if tokens[0] != "[" {
			terms, tokens = append(terms, term{words: strings.Split(tokens[0], "|")}), tokens[1:]
			continue
		}
		var inner []term
		inner, tokens = parseTerms(tokens[1:])
		terms = append(terms, bracketOf(inner))
	}
	return terms, tokens[min(1, len(tokens)):]
}

// bracketOf splits "EX seconds|PX ms" into two options, but leaves "MAXLEN|MINID threshold" as one.
func bracketOf(inner []term) term {
	bracket := term{options: [][]term{nil}}
	for _, t := range inner {
		last := &bracket.options[len(bracket.options)-1]
		switch {
		case slices.Equal(t.words, []string{"..."}):
			bracket.repeats = true
		case len(t.words) > 1 && isPlaceholder(t.words[0]) && len(*last) > 0:
			*last = append(*last, term{words: t.words[:1]})
			bracket.options = append(bracket.options, []term{{words: t.words[len(t.words)-1:]}})
		default:
			*last = append(*last, t)
		}
	}
	return bracket
}

func isPlaceholder(word string) bool { return word != strings.ToUpper(word) }

// formsOf returns ways to call a command: the plainest, and one for each single choice that
// differs from it. A bracket that repeats is there so many times.
func formsOf(terms []term, repeats int) (forms [][]string) {
	forms = [][]string{nil}
	for _, t := range terms {
		var choices [][]string
		for _, word := range t.words {
			choices = append(choices, []string{word})
		}
		if t.repeats {
			choices = [][]string{slices.Repeat(formsOf(t.options[0], repeats)[0], repeats)}
		} else if t.options != nil {
			choices = [][]string{nil}
			for _, option := range t.options {
				choices = append(choices, formsOf(option, repeats)...)
			}
		}
		plainest := forms[0]
		for i := range forms {
			forms[i] = slices.Concat(forms[i], choices[0])
		}
		for _, choice := range choices[1:] {
			forms = append(forms, slices.Concat(plainest, choice))
		}
	}
	return forms
}
