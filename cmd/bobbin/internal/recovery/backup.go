package recovery

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const standardStream = "-"

func backupCommand() *cobra.Command {
	s := new(cli.Session)
	return s.Command(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running server's accounts, keys and spools in one file",
		Long: `Save a running server's accounts, keys and spools in one file, or with - to
standard output. It needs the operator's key, and the file holds every secret.
The backup of an encrypted server is encrypted, and its master key restores it.`,
		Example: "  bobbin backup monday.bobbin\n  bobbin backup - | ssh vault 'cat > monday.bobbin'",
	}, func(ctx context.Context, args []string) error {
		var saved []admin.RecoveryPoint
		write := func(output io.Writer) (err error) {
			saved, err = admin.Backup(ctx, s.Admin(), output)
			return err
		}
		err := writeTo(s, args[0], write)
		return PointsTable(s).All(shapesOf(saved), err)
	})
}

// writeTo replaces a file only with a whole backup. A pipe or a device is written as it is.
func writeTo(s *cli.Session, path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if standard, _ := os.Stdout.Stat(); path == standardStream || (err == nil && os.SameFile(info, standard)) {
		if cli.IsTerminal(s.Out) {
			return cli.Misuse("a backup is not text; name a file, or pipe it to a command")
		}
		output := s.Out
		s.Out = s.Err
		return writeBuffered(output, write)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return disk.ReplaceShared(disk.OS(), path, write)
	} else if err == nil && info.Mode().IsRegular() {
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		return disk.ReplaceShared(disk.OS(), path, write)
	}
	pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(writeBuffered(pipe, write), pipe.Close())
}

func writeBuffered(output io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(output, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func restoreCommand() *cobra.Command {
	s := new(cli.Session)
	var rewind admin.Rewind
	var before string
	command := onData(s, &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty directory from a backup",
		Long: `Fill an empty directory from a backup, or with - from standard input.

A spool that kept payloads in its history can be rewound to any position or
time which that covers. It takes the settings of serve.

It lists the keys that work in the result: a backup cannot know that one has
been revoked since.`,
		Example: `  bobbin restore monday.bobbin --data ./restored
  bobbin restore monday.bobbin --data ./restored --before 4711
  bobbin restore monday.bobbin --data ./restored --at 2030-01-31T09:30:00Z --rewind orders`,
	}, func(ctx context.Context, dir string, options engine.Options, args []string) error {
		if before != "" {
			position, err := engine.ParsePosition(before)
			rewind.Before = position.Entry
			if err != nil {
				return cli.Misuse("--before: %v", err)
			}
		}
		input := s.In
		if args[0] != standardStream {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			input = file
		}
		restored, err := options.Directory(dir).Restore(ctx, untilDone{ctx, input}, rewind)
		if err := PointsTable(s).All(shapesOf(restored), err); err != nil {
			return err
		}
		return sayServable(s, dir, options)
	})
	flags := command.Flags()
	flags.StringVar(&before, "before", "", "rewind one spool to just before the entry of this `position`, as tail shows it")
	flags.Var((*cli.Moment)(&rewind.At), "at", "rewind to this time: RFC 3339, or a duration ago")
	flags.StringVar(&rewind.Spool, "rewind", "", "the only `spool` to rewind, as name or account/name (default: with --before the default one, with --at all)")
	command.MarkFlagsMutuallyExclusive("before", "at")
	return command
}

// untilDone lets Ctrl-C end a restore in the middle of a large spool.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(into []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(into)
}
