package nemesis

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"quorill/internal/rig"
)

// damage returns a fault that damages a file that matches one of the patterns. Unless live is set, the node is
// stopped first.
func damage(live bool, patterns ...string) func(*injection) error {
	return func(in *injection) error {
		in.record.Lasting = true
		for _, n := range in.chooseStorageMinority() {
			// Wipe earlier damage first. If the node found that one, its message would name another file.
			if in.damaged[n] != "" {
				wipeErr := in.wipe(n)
				recoverErr := in.Recover(in.ctx)
				if err := errors.Join(wipeErr, recoverErr); err != nil {
					return err
				}
			}
			files := func() (paths []string) {
				for _, pattern := range patterns {
					matches, _ := filepath.Glob(filepath.Join(n.Dir, pattern))
					paths = append(paths, matches...)
				}
				return paths
			}
			in.growLogUntil(func() bool { return len(files()) > 0 })
			if !live {
				rig.Stop(syscall.SIGKILL, n)
			}
			damageErr := in.damageOneFile(n, files())
			startErr := n.Start()
			if err := errors.Join(damageErr, startErr); err != nil {
				return err
			}
		}
		in.hold()
		for _, n := range in.Nodes {
			if in.damaged[n] != "" && !n.Running() {
				in.addDetail("%s stopped", n.Name)
			}
		}
		return nil
	}
}

// damageOneFile flips bits in one of the files, cuts it short, or overwrites its end with zeros. It avoids the zeros
// that are at a file's end already, which hold no data.
func (in *injection) damageOneFile(n *rig.Node, paths []string) error {
	for _, i := range in.Perm(len(paths)) {
		content, _ := os.ReadFile(paths[i])
		used := int64(len(bytes.TrimRight(content, "\x00")))
		file, err := os.OpenFile(paths[i], os.O_WRONLY, 0)
		if err != nil {
			continue // A running node has just removed it.
		}
		if used == 0 {
			_ = file.Close()
			continue
		}
		in.damaged[n] = filepath.Base(paths[i])
		switch in.IntN(4) {
		case 0:
			in.addDetail("%s: %s cut short", n.Name, in.damaged[n])
			return errors.Join(file.Truncate(in.Int64N(used)), file.Sync(), file.Close())
		case 1:
			in.addDetail("%s: the end of %s zeroed", n.Name, in.damaged[n])
			from := in.Int64N(used)
			_, err = file.WriteAt(make([]byte, used-from), from)
			return errors.Join(err, file.Sync(), file.Close())
		}
		flips := []int{1, 1, 30}[in.IntN(3)]
		in.addDetail("%s: %d flipped in %s", n.Name, flips, in.damaged[n])
		for ; flips > 0 && err == nil; flips-- {
			at := in.Int64N(used)
			_, err = file.WriteAt([]byte{content[at] ^ 1<<in.IntN(8)}, at)
		}
		return errors.Join(err, file.Sync(), file.Close())
	}
	in.markMissed(n.Name + " had no such file")
	return nil
}
