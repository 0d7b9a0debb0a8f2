for (const plot of document.querySelectorAll(".plot")) draw(plot, dataOf(plot));
