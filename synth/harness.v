// Puts registers on every port of a core, behind three pins, so that timing sees the core's own paths.
module harness #(parameter INPUT_BITS = 8, OUTPUT_BITS = 8) (input clk, input serial_in, output serial_out);
  reg [INPUT_BITS+70:0] in;
  wire [OUTPUT_BITS+8:0] out;
  reg [OUTPUT_BITS+8:0] seen, folded;
  always @(posedge clk) begin
    in <= {in, serial_in};
    seen <= out;
    folded <= (folded << 1) ^ seen;
  end
  assign serial_out = folded[OUTPUT_BITS+8];

  (* keep_hierarchy *)
  `CORE core (
    .clk(clk), .rst(in[0]),
    .s_axis_tvalid(in[1]), .s_axis_tlast(in[3]), .s_axis_tdata(in[4+:INPUT_BITS]), .s_axis_tready(out[0]),
`ifdef RELOAD
    .s_axil_awvalid(in[INPUT_BITS+4]), .s_axil_wvalid(in[INPUT_BITS+5]), .s_axil_bready(in[INPUT_BITS+6]),
    .s_axil_awaddr(in[INPUT_BITS+7+:32]), .s_axil_wdata(in[INPUT_BITS+39+:32]),
    .s_axil_awready(out[4]), .s_axil_wready(out[5]), .s_axil_bvalid(out[6]), .s_axil_bresp(out[8:7]),
`endif
    .m_axis_tready(in[2]), .m_axis_tvalid(out[1]), .m_axis_tlast(out[2]), .m_axis_tuser(out[3]),
    .m_axis_tdata(out[9+:OUTPUT_BITS])
  );
`ifndef RELOAD
  assign out[8:4] = 0;
`endif
endmodule
