package meter_test

import (
	"testing"

	"quorill/fsm/meter"
)

func TestAnExhaustedMeterReadsTheSameWhateverTheOrderOfCharges(t *testing.T) {
	for _, charges := range [][]int{{60, 70, 5}, {5, 60, 70}, {70, 5, 60}} {
		m := meter.New()
		m.Limit(100)
		finished := m.Try(func() {
			for _, units := range charges {
				m.Charge(units)
			}
		})
		if finished || m.Spent() != 100 {
			t.Errorf("after %v, finished is %v and %d is spent", charges, finished, m.Spent())
		}
	}
}
