"""Choi, Hwang, Sigal and Davis, "interactive semantic feedback" (ICML workshop, 2015), as a baseline."""
