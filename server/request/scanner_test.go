package request_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/internal/client"
	"quorill/server/request"
)

var limit = request.Limit{Bytes: 100 << 10, Name: "the limit"}

// scan feeds input in pieces of step bytes, and returns the requests up to any error.
func scan(input []byte, step int) (requests [][]string, err error) {
	var scanner request.Scanner
	for start, end := 0, 0; ; {
		n, err := scanner.Scan(input[start:end], limit)
		if err != nil || n == 0 && end == len(input) {
			return requests, err
		} else if n == 0 {
			end = min(len(input), end+step)
			continue
		}
		args, err := request.Parse(input[start:start+n], nil)
		if start += n; err != nil {
			return requests, err
		}
		var words []string
		for _, arg := range args {
			words = append(words, string(arg))
		}
		requests = append(requests, words)
	}
}

var cases = []struct{ input, requests, err string }{
	{"*2\r\n$4\r\nECHO\r\n$2\r\n\r\n\r\n*1\r\n$0\r\n\r\n", `[["ECHO" "\r\n"] [""]]`, ""},
	{"*0\r\n*-1\r\n\r\nPING\n", `[[] [] [] ["PING"]]`, ""},
	{" a\t\"b \\x41\\n\" 'c\\'\\n'  d\"e\" \"\"\r\n", `[["a" "b A\n" "c'\\n" "de" ""]]`, ""},
	{"*2\r\n$4\r\nECHO\r\n$5\r\nha", `[]`, ""},
	// The next three crash or spin redcon's own parsers.
	{"*1\r\n$9223372036854775807\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$-2\r\n", `[]`, "invalid bulk length"},
	{"*9223372036854775807\r\n", `[]`, "invalid multibulk length"},
	{"*2000000\r\n", `[]`, "limit of 1048576 arguments"},
	{"*1\r\n$200000\r\n", `[]`, "larger than the limit"},
	{"*" + strings.Repeat("1", 30), `[]`, "invalid multibulk length"},
	{"*1\n", `[]`, "invalid multibulk length"},
	{"PING\r\n*1\r\n:1\r\n", `[["PING"]]`, "expected '$', got ':'"},
	{"*1\r\n$1\r\nabc\r\n", `[]`, "invalid bulk length"},
	{"ECHO \"a\r\n", `[]`, "unbalanced quotes"},
	{"ECHO \"a\"b\r\n", `[]`, "unbalanced quotes"},
	{strings.Repeat("a", request.MaxInlineBytes+1), `[]`, "too big inline request"},
	{"GET / HTTP/1.1\r\nFLUSHALL\r\n", `[]`, "not an HTTP server"},
}

func TestScan(t *testing.T) {
	for _, c := range cases {
		for _, step := range []int{1, 1 << 20} {
			requests, err := scan([]byte(c.input), step)
			if got := fmt.Sprintf("%q", requests); got != c.requests || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
				t.Errorf("%.40q in steps of %d: got %s and %v, want %s and %q", c.input, step, got, err, c.requests, c.err)
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.input[:min(len(c.input), 100)]), uint8(1))
	}
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		whole, err := scan(input, len(input))
		pieces, errInPieces := scan(input, 1+int(step))
		if !slices.EqualFunc(whole, pieces, slices.Equal) || fmt.Sprint(err) != fmt.Sprint(errInPieces) {
			t.Fatalf("whole: %q, %v\nin pieces: %q, %v", whole, err, pieces, errInPieces)
		}
		if encoded := client.Encode(whole...); len(encoded) < limit.Bytes {
			if again, err := scan(encoded, len(encoded)); err != nil || !slices.EqualFunc(whole, again, slices.Equal) {
				t.Fatalf("%q came back as %q, %v", whole, again, err)
			}
		}
	})
}
