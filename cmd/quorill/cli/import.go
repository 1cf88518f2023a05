package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"quorill/cmd/quorill/importer"
)

// importMemoryBytes is the size above which an import collects its garbage more often.
const importMemoryBytes = 192 << 20

// An importSource holds the flags that say how to reach the Redis to import from.
type importSource struct{ url, passwordFile, caFile string }

// options returns the client options for the source, and whether its URL names one database. Its errors never repeat
// the URL, which may hold a password.
func (s importSource) options() (o *redis.Options, oneDB bool, err error) {
	parsed, err := url.Parse(s.url)
	if err == nil {
		o, err = redis.ParseURL(s.url)
	}
	if err != nil {
		return nil, false, errors.New("--from must be redis://[user[:password]@]host[:port][/database], " +
			"or rediss:// for TLS, with special characters percent-encoded")
	}
	if s.caFile != "" && o.TLSConfig == nil {
		return nil, false, errors.New("--from-ca-file needs a --from that starts with rediss://")
	}
	password, err := readSecret("--from-password-file", s.passwordFile, 1)
	if err != nil {
		return nil, false, err
	}
	if o.TLSConfig != nil {
		o.TLSConfig.RootCAs, err = readAuthorities("--from-ca-file", s.caFile)
		if err != nil {
			return nil, false, err
		}
	}
	o.Password = cmp.Or(password, o.Password)
	o.Protocol = 2
	o.DisableIdentity = true
	o.ReadTimeout = time.Minute
	pathNamesDB := parsed.Scheme != "unix" && strings.Trim(parsed.Path, "/") != ""
	return o, pathNamesDB || parsed.Query().Has("db"), nil
}

func importCommand() *cobra.Command {
	var t target
	var source importSource
	var job importer.Job
	cmd := t.addFlags(&cobra.Command{
		Use:   "import --from redis://HOST:PORT",
		Short: "Copy the keys of a running Redis, and compare",
		Args: func(_ *cobra.Command, args []string) error {
			// Cobra's own error would repeat the argument, which may be a URL with a password.
			if len(args) > 0 {
				return errors.New("import takes only flags: give the source as --from")
			}
			return nil
		},
		Long: "Copy strings, lists, hashes, sets, sorted sets and streams from a running Redis 6.2 to 8.8, " +
			"and then compare both sides.\n\n" +
			"Stop the source's clients first. It is only read. After an interruption, run the same command again.",
		RunE: func(cmd *cobra.Command, _ []string) error { return runImport(cmd, &t, source, &job) },
	})
	f := cmd.Flags()
	f.StringVar(&source.url, "from", "", "the source's `URL`, rediss:// for TLS; with /number, only that database")
	f.StringVar(&source.passwordFile, "from-password-file", "", "`file` with the source's password")
	f.StringVar(&source.caFile, "from-ca-file", "", "`file` with the certificates to trust for the source")
	f.BoolVar(&job.Replace, "replace", false, "overwrite keys that exist here and differ from the source's")
	f.BoolVar(&job.DryRun, "dry-run", false, "write nothing, and report what an import would do")
	f.StringArrayVar(&job.Match, "match", nil, "copy only the keys that match this glob `pattern`; may be repeated")
	f.StringArrayVar(&job.Exclude, "exclude", nil, "leave out the keys that match this glob `pattern`; may be repeated")
	f.BoolVar(&job.PersistFields, "persist-fields", false,
		"copy hash fields that have their own expiry as fields that never expire")
	_ = cmd.MarkFlagRequired("from") // This fails only for a flag that does not exist.
	return cmd
}

func runImport(cmd *cobra.Command, t *target, source importSource, job *importer.Job) (err error) {
	ctx := cmd.Context()
	job.From, job.OneDB, err = source.options()
	if err != nil {
		return err
	}
	// A first command through the target gives good advice for a wrong address, password or certificate.
	if _, err := t.ask(ctx, adminTimeout, "Q.STATUS"); err != nil {
		return err
	}
	job.To, err = t.options(ctx)
	if err != nil {
		return err
	}
	job.To.ReadTimeout = time.Minute
	job.Print = func(line string) { cmd.PrintErrln(line) }

	// An import keeps little, and makes much garbage. Collecting less often makes it faster.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(importMemoryBytes)

	stopProgress := showProgress(cmd, job.Progress)
	result, err := job.Run(ctx)
	stopProgress()
	if ctx.Err() != nil {
		return errors.New("interrupted; run the same command again to go on")
	}
	if err != nil {
		return err
	}
	return reportImport(cmd, t.asJSON, result)
}

// reportImport prints the result, and returns an error if the two sides differ, or would after an import.
func reportImport(cmd *cobra.Command, asJSON bool, r importer.Result) (err error) {
	rows := importCounts(r)
	switch {
	case r.Problems > 0 && r.DryRun:
		err = fmt.Errorf("keys or databases for which an import would fail: %d, named above. "+
			"Mend what the lines say; --replace overwrites the keys that differ", r.Problems)
	case r.Problems > 0:
		err = fmt.Errorf("keys or databases that are not the same on both sides: %d, named above. "+
			"Mend what the lines say, with the source's clients stopped, "+
			"and run this again; --replace overwrites the keys that differ", r.Problems)
	case r.DryRun:
		rows = append(rows, "Nothing stands in the way of an import.")
	case r.OnlyHere > 0:
		rows = append(rows, "Every key of the source that was not skipped is the same in Quorill.")
	default:
		rows = append(rows, "Both sides agree on every key that was not skipped.")
	}
	if r.OnlyHere > 0 {
		rows = append(rows,
			fmt.Sprintf("Keys that only Quorill has: %d. "+
				"Delete those that an earlier import brought, and the source has since used up.", r.OnlyHere))
	}
	if r.LeftOut > 0 {
		rows = append(rows, fmt.Sprintf("Keys that the filter leaves out, which were not compared: %d.", r.LeftOut))
	}
	return errors.Join(printResult(cmd, asJSON, r, rows...), err)
}

// importCounts returns the lines that say how many keys were copied, or would be.
func importCounts(r importer.Result) []string {
	counts := fmt.Sprintf("%d, with %d entries and elements. Already there: %d. Skipped: %d.",
		r.Copied, r.Items, r.AlreadyThere, r.Skipped)
	if !r.DryRun {
		return []string{"Keys copied: " + counts}
	}
	rows := []string{"This was a dry run, and wrote nothing.", "Keys to copy: " + counts}
	for _, kind := range slices.Sorted(maps.Keys(r.CopiedByType)) {
		rows = append(rows, fmt.Sprintf("  %s: %d", kind, r.CopiedByType[kind]))
	}
	return rows
}
