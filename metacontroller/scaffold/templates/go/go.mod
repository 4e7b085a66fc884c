module example.com/CONTROLLER_NAME

go 1.22
