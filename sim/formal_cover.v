// A Yosys techmap: ABC knows only assertions, and a cover is reached where its opposite fails.
(* techmap_celltype = "$cover" *)
module cover_as_assertion (input A, EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
