package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASecretReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, content := range []string{"pw", "pw\n", "pw\r\n", "\n\n pw \r\n\r\n", "\ufeffpw\n", "\xff\xfep\x00w\x00\r\x00\n\x00"} {
		if got, err := readSecret("--flag", writeFile(t, content), 1); got != "pw" {
			t.Errorf("%q gave %q and %v", content, got, err)
		}
	}
	for content, cause := range map[string]string{"\r\n": "is empty", "a\nb": "has 2 lines", "p\x00w\x00": "UTF-8", strings.Repeat("x", 5000): "longer than"} {
		if _, err := readSecret("--flag", writeFile(t, content), 1); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%.20q gave %v, want %q", content, err, cause)
		}
	}
}
