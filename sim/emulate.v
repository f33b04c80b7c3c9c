// A board on a serial cable. Standard input holds commands in hexadecimal, one a line:
// a byte to send, IDLE for a byte's time of silence, or REPORT. Standard output holds each byte that
// the board sent, one a line, and a full stop for each REPORT.
`timescale 1ps / 1fs

module cable;
  parameter OSCILLATOR_HZ = 12_000_000;
  parameter BAUD = 3_000_000;
  localparam IDLE = 'h100, REPORT = 'h101, STDIN = 32'h8000_0000;
  localparam real BIT = 1e12 / BAUD;

  reg oscillator = 0, rx = 1;
  wire tx;
  board board (.oscillator(oscillator), .rx(rx), .tx(tx));
  always #(0.5e12 / OSCILLATOR_HZ) oscillator = !oscillator;

  reg [9:0] command, frame;
  initial begin
    // Out of step with the oscillator, as a host is.
    #(10.1 * BIT);
    while ($fscanf(STDIN, "%h", command) == 1) begin
      if (command == REPORT) begin
        $display(".");
        $fflush;
      end else if (command == IDLE) #(10.03 * BIT);
      else begin
        frame = {1'b1, command[7:0], 1'b0};
        repeat (10) begin
          {frame, rx} = {1'b1, frame};
          #BIT;
        end
      end
    end
    $finish(0);
  end

  reg [8:0] heard;
  initial begin
    #(10 * BIT);
    forever begin
      @(negedge tx) #(BIT / 2);
      repeat (9) #BIT heard = {tx, heard[8:1]};
      $display("%h", heard[8] === 1 ? heard[7:0] : 8'hxx);
    end
  end
endmodule

// An ideal PLL that locks after eight clocks.
module ideal_pll #(
    parameter real HZ = 16e6
) (
    output reg clock = 0,
    output reg locked = 0
);
  initial begin
    #1234.567;
    forever #(0.5e12 / HZ) clock = !clock;
  end
  initial #(8e12 / HZ) locked = 1;
endmodule

// A flip-flop, starting at zero, that sleeps while it has nothing to take. Nearly all do while a byte is on the line.
module sleeping_flop #(
    parameter WIDTH = 1, CLK_POLARITY = 1
) (
    input CLK,
    input [WIDTH-1:0] D,
    output reg [WIDTH-1:0] Q = 0
);
  always begin
    wait (D !== Q);
    if (CLK_POLARITY) @(posedge CLK) Q <= D;
    else @(negedge CLK) Q <= D;
  end
endmodule
