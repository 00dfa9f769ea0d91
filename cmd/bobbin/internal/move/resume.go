package move

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// lineStart begins every line of an export.
const lineStart = `{"id":"`

var errNoExport = errors.New("it does not end as an export does, and is left as it is")

// endAtWholeLine drops the unfinished line that an export's file may end in, and returns the id
// of the last message that it has, or "". The file is open for appending.
func endAtWholeLine(file *os.File) (lastID string, err error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	tail := make([]byte, min(size, 2*maxLineBytes))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return "", err
	}
	whole, rest := cutLastLine(tail)
	if lastID = idIn(rest); lastID != "" { // It lacks only its end, and the queue may no longer have the message.
		_, err = file.WriteString("\n")
		return lastID, err
	}
	_, last := cutLastLine(bytes.TrimSpace(whole))
	lastID = idIn(last)
	isCutShort := bytes.HasPrefix([]byte(lineStart), rest[:min(len(rest), len(lineStart))]) && len(rest) <= maxLineBytes
	if !isCutShort || (lastID == "" && len(whole) > 0) {
		return "", errNoExport
	}
	return lastID, file.Truncate(size - int64(len(rest)))
}

func cutLastLine(text []byte) (before, last []byte) {
	at := bytes.LastIndexByte(text, '\n') + 1
	return text[:at], text[at:]
}

// idIn returns "" for anything but a whole message of an export.
func idIn(line []byte) string {
	message, err := parseLine(line)
	if err != nil {
		return ""
	}
	return message.ID
}

// isFileWithText reports whether output goes to a file that has some already.
func isFileWithText(output io.Writer) bool {
	file, isFile := output.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}
