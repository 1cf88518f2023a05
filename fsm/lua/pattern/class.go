package pattern

// inClass reports whether a byte is in a class, which is well formed. The classes are those of the C locale.
func inClass(class string, c byte) bool {
	switch class[0] {
	case '.':
		return true
	case escape:
		return inNamedClass(class[1], c)
	case '[':
		if class[1] == '^' {
			return !inSet(class[2:], c)
		}
		return inSet(class[1:], c)
	}
	return class[0] == c
}

// inSet takes a set with its closing bracket.
func inSet(set string, c byte) bool {
	for i, end := 0, len(set)-1; i < end; i++ {
		var found bool
		switch {
		case set[i] == escape:
			i++
			found = inNamedClass(set[i], c)
		case set[i+1] == '-' && i+2 < end:
			found = set[i] <= c && c <= set[i+2]
			i += 2
		default:
			found = set[i] == c
		}
		if found {
			return true
		}
	}
	return false
}

func inNamedClass(name, c byte) bool {
	const lowerCase = 0x20
	var found bool
	switch name | lowerCase {
	case 'a':
		found = isLetter(c)
	case 'c':
		found = c < ' ' || c == 0x7f
	case 'd':
		found = isDigit(c)
	case 'l':
		found = 'a' <= c && c <= 'z'
	case 'p':
		found = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		found = c == ' ' || '\t' <= c && c <= '\r'
	case 'u':
		found = 'A' <= c && c <= 'Z'
	case 'w':
		found = isLetter(c) || isDigit(c)
	case 'x':
		found = isDigit(c) || 'a' <= c|lowerCase && c|lowerCase <= 'f'
	case 'z':
		found = c == 0
	default:
		return name == c
	}
	return found == (name&lowerCase != 0) // a capital names the complement
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
