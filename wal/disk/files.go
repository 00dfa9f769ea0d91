package disk

import (
	"errors"
	"io"
	"io/fs"
)

// WithFile opens the file at path, calls use, and closes the file.
func WithFile(files FS, path string, use func(File) error) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// WithContent is WithFile for a caller that reads the file. The reader covers the bytes
// that the file had when it was opened, and knows their number.
func WithContent(files FS, path string, use func(*io.SectionReader) error) error {
	return WithFile(files, path, func(file File) error {
		size, err := file.Size()
		if err != nil {
			return err
		}
		return use(io.NewSectionReader(file, 0, size))
	})
}

// ReadFile returns the content of the file at path. If a read fails part of the way
// through, it returns the bytes before that point along with the error.
func ReadFile(files FS, path string) (data []byte, err error) {
	err = WithContent(files, path, func(content *io.SectionReader) error {
		data = make([]byte, content.Size())
		n, err := io.ReadFull(content, data)
		data = data[:n]
		return err
	})
	return data, err
}

// FileSize returns the size of the file at path, or 0 if it cannot be opened.
func FileSize(files FS, path string) (size int64) {
	_ = WithContent(files, path, func(content *io.SectionReader) error { // A failure leaves size at 0.
		size = content.Size()
		return nil
	})
	return size
}

// ListIfExists is FS.List, except that a missing directory counts as an empty one.
func ListIfExists(files FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}
