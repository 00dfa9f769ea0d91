package crypt

import (
	"bytes"
	"io"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// An encrypted file is | Format | one series of boxes |. The boxes hold a whole file of
// another kind, which has its own means to tell if it is cut short.
var fileFormat = disk.Format{Magic: "BOBBINEN", Version: 1}

// Files reads and writes files that never change, such as checkpoints and packs.
type Files struct {
	disk.FS
	// Keys is nil if new files are to be clear.
	Keys *Keyring
}

// Replace is disk.Replace, and encrypts the content.
func (f Files) Replace(path string, write func(io.Writer) error) error {
	if f.Keys == nil {
		return disk.Replace(f.FS, path, write)
	}
	return disk.Replace(f.FS, path, func(output io.Writer) error {
		if _, err := output.Write(fileFormat.Append(nil)); err != nil {
			return err
		}
		return f.Keys.writeSeries(output, write)
	})
}

// WithContent is disk.WithContent, and decrypts the content if it is encrypted.
func (f Files) WithContent(path string, use func(*io.SectionReader) error) error {
	return disk.WithContent(f.FS, path, func(stored *io.SectionReader) error {
		encrypted, err := isEncrypted(stored, path)
		if err != nil {
			return err
		} else if !encrypted {
			return use(stored)
		}
		size := int(stored.Size() - disk.FormatSize)
		boxes := io.NewSectionReader(stored, disk.FormatSize, int64(size))
		clearBytes := size/boxBytes*pieceBytes + max(0, size%boxBytes-overhead)
		return use(io.NewSectionReader(content{f.Keys, path, boxes}, 0, int64(clearBytes)))
	})
}

// Encrypt replaces a clear file with an encrypted one of the same content. It first calls
// proceed with the file's size, and stops if that fails.
func (f Files) Encrypt(path string, proceed func(bytes int64) error) error {
	if needed, err := f.NeedsEncrypting(path); !needed || err != nil {
		return err
	}
	return disk.WithContent(f.FS, path, func(stored *io.SectionReader) error {
		if err := proceed(stored.Size()); err != nil {
			return err
		}
		return f.Replace(path, func(output io.Writer) error {
			_, err := io.Copy(output, stored)
			return err
		})
	})
}

// NeedsEncrypting reports whether a file is clear, though there are keys.
func (f Files) NeedsEncrypting(path string) (needed bool, err error) {
	if f.Keys == nil {
		return false, nil
	}
	err = disk.WithContent(f.FS, path, func(stored *io.SectionReader) error {
		encrypted, err := isEncrypted(stored, path)
		needed = !encrypted
		return err
	})
	return needed, err
}

func isEncrypted(stored *io.SectionReader, path string) (bool, error) {
	head := make([]byte, min(disk.FormatSize, stored.Size()))
	if err := disk.ReadFull(stored, path, head, 0); err != nil || !bytes.HasPrefix(head, []byte(fileFormat.Magic)) {
		return false, err
	}
	return true, fileFormat.Check(path, head)
}

// content is what an encrypted file holds.
type content struct {
	keys  *Keyring
	path  string
	boxes io.ReaderAt
}

func (c content) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.keys.ReadAt(p, offset, c.boxes.ReadAt); err != nil {
		return 0, Locate(err, c.path, disk.FormatSize+offset/pieceBytes*int64(boxBytes))
	}
	return len(p), nil
}
