package replay

import (
	"errors"
	"strconv"
)

// price is the value of --price. Its error is for those who come from kubectl gpu usage, which takes one for each model.
type price float64

func (p *price) String() string { return strconv.FormatFloat(float64(*p), 'g', -1, 64) }

// Type is for pflag.
func (*price) Type() string { return "float" }

// Set is for pflag.
func (p *price) Set(text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return errors.New("give one number, such as 2.50: the price of a GPU-hour of this workload's model")
	}
	*p = price(value)
	return nil
}
