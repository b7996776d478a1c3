puts "ruby adds up to #{(1..10).sum}"
