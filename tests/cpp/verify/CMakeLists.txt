ferry_add_test(accuracy_test SOURCES accuracy_test.cpp LIBRARIES ferry::tools)
