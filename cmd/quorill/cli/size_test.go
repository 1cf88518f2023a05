package cli

import "testing"

func TestSizesMayHaveAUnit(t *testing.T) {
	for text, want := range map[string]sizeFlag{
		"65536": 65536, "0x10000": 65536, "65_536": 65536, "100B": 100,
		"64KiB": 64 << 10, "32MiB": 32 << 20, "32 mib": 32 << 20, "32Mi": 32 << 20, "1.5MiB": 3 << 19,
		"32MB": 32_000_000,
	} {
		var got sizeFlag
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "many", "-1", "-1MiB", "1,5MiB", "32MiBs", "8EiB", "99999999999999999999"} {
		var got sizeFlag
		if err := got.Set(text); err == nil {
			t.Errorf("%q was taken for %d", text, got)
		}
	}
}
