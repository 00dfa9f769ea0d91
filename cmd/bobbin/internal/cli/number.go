package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
)

// ParseNumber reads a whole decimal number that is not negative.
func ParseNumber(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to 2147483647", text)
	}
	return int(number), nil
}

// NumberVar declares a flag for ParseNumber, as pflag's own would read 010 as
// octal. The shorthand may be empty.
func NumberVar(flags *pflag.FlagSet, into *int, name, shorthand string, preset int, usage string) {
	*into = preset
	flags.VarP((*numberFlag)(into), name, shorthand, usage)
}

type numberFlag int

func (*numberFlag) Type() string { return "number" }

func (n *numberFlag) String() string { return strconv.Itoa(int(*n)) }

func (n *numberFlag) Set(text string) error {
	parsed, err := ParseNumber(text)
	*n = numberFlag(parsed)
	return err
}
