// Package glob matches Redis's patterns: *, ?, [ae], [^a], [a-c] and \x.
package glob

import "quorill/fsm/meter"

// Match reports whether pattern matches all of text. It goes back only to the
// latest star, so no pattern takes exponential time.
func Match[P, T ~string | ~[]byte](pattern P, text T) bool { return MatchMetered(nil, pattern, text) }

// MatchMetered is Match that charges m as it goes. The time can grow with the product of the two
// lengths, and a client may choose both.
func MatchMetered[P, T ~string | ~[]byte](m *meter.Meter, pattern P, text T) bool {
	if len(text) == 0 {
		// Redis matches the empty name only with these two patterns.
		return len(pattern) == 0 || string(pattern) == "*"
	}
	p, t := 0, 0 // the positions in the pattern and the text
	// After a mismatch, the latest star takes one more byte, and matching resumes from these positions.
	resumeP, resumeT := -1, 0
	compared := 0 // the comparisons that have yet to be charged
	for t < len(text) {
		if compared >= meter.ComparisonsPerUnit {
			m.Charge(compared / meter.ComparisonsPerUnit)
			compared = 0
		}
		if p < len(pattern) && pattern[p] == '*' {
			p++
			compared++
			resumeP, resumeT = p, t
			continue
		}
		if p < len(pattern) {
			width, ok := matchByte(pattern[p:], text[t])
			compared += width
			if ok {
				p += width
				t++
				continue
			}
		}
		if resumeP < 0 {
			m.Charge(compared / meter.ComparisonsPerUnit)
			return false
		}
		resumeT++
		compared++
		p, t = resumeP, resumeT
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
		compared++
	}
	m.Charge(compared / meter.ComparisonsPerUnit)
	return p == len(pattern)
}

// matchByte tests c against the first element of pattern, and gives its width.
func matchByte[P ~string | ~[]byte](pattern P, c byte) (width int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	default:
		return 1, pattern[0] == c
	}
}

// matchClass is matchByte for a class in brackets. One with no closing bracket ends with the pattern.
func matchClass[P ~string | ~[]byte](pattern P, c byte) (width int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for i < len(pattern) {
		rest := pattern[i:]
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			ok = ok || rest[1] == c
			i += 2
		case rest[0] == ']':
			return i + 1, ok != negated
		case len(rest) > 2 && rest[1] == '-':
			ok = ok || min(rest[0], rest[2]) <= c && c <= max(rest[0], rest[2])
			i += 3
		default:
			ok = ok || rest[0] == c
			i++
		}
	}
	return i, ok != negated
}
