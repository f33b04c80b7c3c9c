// What a decoded iCE40 bitstream needs beside Yosys's cell models, whose PLLs are empty boxes.
`timescale 1ps / 1fs

`define PLL_PARAMETERS \
  parameter FEEDBACK_PATH = "", DELAY_ADJUSTMENT_MODE_FEEDBACK = "", DELAY_ADJUSTMENT_MODE_RELATIVE = "", \
      SHIFTREG_DIV_MODE = 0, FDA_FEEDBACK = 0, FDA_RELATIVE = 0, FILTER_RANGE = 0, TEST_MODE = 0, \
      PLLOUT_SELECT = "", PLLOUT_SELECT_PORTB = "", ENABLE_ICEGATE = 0, ENABLE_ICEGATE_PORTA = 0, \
      ENABLE_ICEGATE_PORTB = 0, DIVR = 0, DIVF = 0, DIVQ = 0;

// The frequency comes from the dividers in the bitstream and the measured period of the reference.
module divided_pll #(
    parameter DIVR = 0, DIVF = 0, DIVQ = 0
) (
    input reference, enable,
    output reg clock = 0,
    output reg locked = 0
);
  real start, half;
  initial begin
    wait (enable);
    @(posedge reference) start = $realtime;
    @(posedge reference) half = ($realtime - start) * (DIVR + 1) * (1 << DIVQ) / (DIVF + 1) / 2;
    #1234.567 locked = 1;
    forever #half clock = !clock;
  end
endmodule

module decoded_pad_pll (
    input PACKAGEPIN, EXTFEEDBACK, BYPASS, RESETB, LATCHINPUTVALUE, SDI, SCLK,
    input [7:0] DYNAMICDELAY,
    output PLLOUTCOREA, PLLOUTGLOBALA, PLLOUTCOREB, PLLOUTGLOBALB, LOCK, SDO
);
  `PLL_PARAMETERS
  // The pad is wired to the PLL in silicon, not by the bitstream, so IceStorm leaves PACKAGEPIN open.
  wire pad = cable.oscillator;
  divided_pll #(DIVR, DIVF, DIVQ) pll (pad, RESETB && !BYPASS, PLLOUTGLOBALB, LOCK);
  assign PLLOUTCOREA = pad, PLLOUTGLOBALA = pad, PLLOUTCOREB = PLLOUTGLOBALB;
endmodule

module decoded_core_pll (
    input REFERENCECLK, EXTFEEDBACK, BYPASS, RESETB, LATCHINPUTVALUE, SDI, SCLK,
    input [7:0] DYNAMICDELAY,
    output PLLOUTCORE, PLLOUTGLOBAL, LOCK, SDO
);
  `PLL_PARAMETERS
  divided_pll #(DIVR, DIVF, DIVQ) pll (REFERENCECLK, RESETB && !BYPASS, PLLOUTGLOBAL, LOCK);
  assign PLLOUTCORE = PLLOUTGLOBAL;
endmodule
