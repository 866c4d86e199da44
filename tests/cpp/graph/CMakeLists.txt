ferry_add_test(graph_test SOURCES graph_test.cpp LIBRARIES ferry::tools)
